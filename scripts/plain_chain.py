"""The paper's chain written plainly, as the yardstick for speed: Open3D, NumPy and torchvision, on one core."""

import time
from pathlib import Path

import av
import cv2
import numpy as np
import open3d as o3d
import torch
import torchvision
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

from mmptrack.session.calibration import read_calibration
from mmptrack.session.session import open_session

VOXEL_M, CROP, MOST_MAXIMA = 0.02, 50, 40


def pictures(path: Path):
    """Each capture's depth and decoded colour."""
    with av.open(str(path)) as container:
        capture = {}
        for packet in container.demux(*container.streams.video):
            if packet.size:
                capture[packet.stream.metadata["title"]] = bytes(packet)
            if {"DEPTH", "COLOR"} <= capture.keys():
                color = cv2.imdecode(np.frombuffer(capture.pop("COLOR"), np.uint8), cv2.IMREAD_COLOR)
                yield np.frombuffer(capture.pop("DEPTH"), ">u2").astype(np.uint16), color


def seconds_per_frame(folder: Path, frames: int) -> float:
    """Without start-up, which a long recording would not notice."""
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    cameras, calibration = open_session(folder).cameras.values(), read_calibration(folder / "calibration.json")
    rays = [camera.depth.lens.rays.reshape(-1, 3).astype(float) for camera in cameras]
    poses = [calibration.world_from_depth(camera) for camera in cameras]
    network = torchvision.models.resnet18(num_classes=2).eval()
    streams, tracks, times = [pictures(camera.depth.files[0]) for camera in cameras], np.zeros((0, 2)), []
    for _ in range(frames + 1):
        times.append(time.process_time())
        cloud, captures = o3d.geometry.PointCloud(), [next(stream) for stream in streams]
        for (depth, _), ray, pose in zip(captures, rays, poses, strict=True):
            points = ray[depth > 0] * depth[depth > 0, None] / 1000
            cloud += o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points)).transform(pose)
        points = np.asarray(cloud.points)
        points = points[(points[:, 2] > 0) & (points[:, 2] < 2.56)]
        voxels = ((points - points.min(axis=0)) / VOXEL_M).astype(int)
        heights = np.zeros(voxels.max(axis=0)[:2] + 1, np.float32)
        np.maximum.at(heights, (voxels[:, 0], voxels[:, 1]), (voxels[:, 2] * VOXEL_M).astype(np.float32))

        maxima = np.argwhere((heights == ndimage.maximum_filter(heights, 25)) & (heights > 0.5))
        maxima = maxima[np.argsort(-heights[tuple(maxima.T)])[:MOST_MAXIMA]]
        padded = np.pad(heights, CROP // 2)
        crops = np.stack([padded[i : i + CROP, j : j + CROP] for i, j in maxima])
        with torch.no_grad():
            scores = network(torch.from_numpy(crops)[:, None].expand(-1, 3, -1, -1))[:, 1].numpy()
        people = maxima[np.argsort(-scores)[:7]] * VOXEL_M  # the weights are random; only the time counts
        linear_sum_assignment(np.linalg.norm(tracks[:, None] - people, axis=2))
        tracks = people
    return (time.process_time() - times[1]) / frames
