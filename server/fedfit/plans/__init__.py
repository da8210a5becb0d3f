"""From a script to a plan: stand-in tables to write it against, and the file that lists its studies."""
