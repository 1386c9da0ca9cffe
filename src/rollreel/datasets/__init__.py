"""Taking a selection back to training: as a dataset, or as the seeds of a new job."""
