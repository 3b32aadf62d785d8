"""The ParsVoice pipeline: audiobook transcription, sentence segmentation and diarization."""
