"""Answer KFD and DRM ioctls from the Machine: enough to enumerate GPUs, not to run on them."""
