"""Worker processes: start, progress reporting and cancellation."""
