"""What every other folder needs: errors, files, downloads, random numbers and recipes."""
