"""What the end-to-end tests share. Fixtures that wrap it are in test/conftest.py."""
