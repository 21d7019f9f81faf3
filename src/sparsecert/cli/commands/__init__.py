"""The commands. ``_fitting`` holds what pca and subset share."""
