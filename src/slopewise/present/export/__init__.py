"""Results for other programs: frames, files and SQL."""
