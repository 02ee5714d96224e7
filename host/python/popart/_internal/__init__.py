"""What PopXL programs reach for when they look inside."""
