"""What a requirements file or a project asks for."""
