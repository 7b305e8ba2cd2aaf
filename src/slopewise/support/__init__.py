"""What every package needs, and none of it regression: errors, notes, limits, threads, writing."""
