"""What each verb does between opening its inputs and publishing its outputs."""
