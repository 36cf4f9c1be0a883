"""The one training loop, the tasks that it runs, and the folders that it keeps."""
