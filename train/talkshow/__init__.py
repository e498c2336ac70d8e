"""Training TalkSHOW's speech-to-motion networks on SHOW clips."""
