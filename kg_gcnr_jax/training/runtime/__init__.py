"""What a run needs around it: checkpoints, logs, hosts, the clock and memory."""
