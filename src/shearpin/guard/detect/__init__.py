"""These detectors recognise runaway text, repeated tool calls and stop words. None of them does I/O."""
