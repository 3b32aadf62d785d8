"""WhisperX, the recogniser that the ParsVoice paper uses."""
