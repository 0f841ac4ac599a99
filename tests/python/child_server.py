"""A server of the folder `servers` that takes its port as its first argument, and prints it once it listens."""

import subprocess
import sys
from pathlib import Path

SERVERS = Path(__file__).parent / "servers"


class ChildServer:
    def __init__(self, script, *arguments, port=0):
        self.command = ["node" if script.endswith(".mjs") else sys.executable, SERVERS / script]
        self.arguments, self.port = arguments, port

    def start(self):
        command = [*self.command, str(self.port), *self.arguments]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.port = int(next(line for line in self.process.stdout if line.strip().isdigit()))

    def stop(self):
        self.process.kill()
        self.process.communicate()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
