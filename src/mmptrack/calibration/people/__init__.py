"""The people in the room as a calibration target: every depth camera sees their heads."""
