"""One outside format a file. Each turns its format into records, and knows nothing else."""
