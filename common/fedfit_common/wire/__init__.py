"""The wire contract: generated stubs, arrays as bytes, and channels."""
