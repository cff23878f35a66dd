"""What each release wrote and answered, and the proof that it all still holds."""
