"""Methods that send only vectors, in many rounds."""
