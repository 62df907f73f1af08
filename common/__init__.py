"""What the projects share. Importing it loads no heavy library."""
