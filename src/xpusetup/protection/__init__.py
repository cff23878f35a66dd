"""What keeps a stack working from inside its environment: the pip guard and the start-up hook."""
