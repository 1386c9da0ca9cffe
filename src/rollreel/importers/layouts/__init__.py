"""One module for each tool whose files are recognised. pipeline.py lists them in LAYOUTS."""
