"""Decide: findings or a lock in, changes out."""
