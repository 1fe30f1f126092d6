"""What was seen, whatever saw it. Sources give observations, and the tracker takes nothing else."""
