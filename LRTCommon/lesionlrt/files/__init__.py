"""Reading and writing files: images, points, case tables and masks."""
