"""What each release wrote, and the proof that it all still opens."""
