"""Reader for ROS 1 and ROS 2 bags, MCAP files, and the RealSense SDK's recordings, which are bags too.

`rosbags` parses the messages. Its own file readers are not used: they refuse a file that was cut short, keep an object
for every message, search linearly, and unpack without limit.
"""
