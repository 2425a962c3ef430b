"""The target, weights, offsets and other roles, beside the inputs."""
