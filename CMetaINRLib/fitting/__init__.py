"""The objective, the stages that lower it, and their optimisers."""
