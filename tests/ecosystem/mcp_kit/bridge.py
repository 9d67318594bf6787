"""
Puts the official Python client under a test's control: see ../test_mcp_clients.py.
Usage: python bridge.py legacy|auto COMMAND...
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


def say(**message):
    print(json.dumps(message), flush=True)


def plain(model):
    return model.model_dump(mode="json", by_alias=True, exclude_unset=True)


class Actions:
    def __init__(self, mode, command, *args):
        server = StdioServerParameters(command=command, args=list(args), env=dict(os.environ))
        self.client = Client(server, mode=mode, message_handler=self.on_message)
        self.stateless = mode == "auto"
        self.notified = asyncio.Event()
        self.seen_faults = []

    async def on_message(self, message):
        if isinstance(message, Exception):
            self.seen_faults.append(repr(message))
        elif message.method == "notifications/tools/list_changed":
            self.notified.set()

    async def greeting(self):
        return {"version": self.client.protocol_version, "instructions": self.client.instructions}

    async def list(self):
        return plain(await self.client.list_tools())["tools"]

    async def call(self, name, arguments):
        return plain(await self.client.call_tool(name, arguments))

    async def together(self, calls):
        return await asyncio.gather(*(self.call(**call) for call in calls))

    async def interrupt(self, name, arguments):
        """Cancels the call at its first progress, which it returns."""
        notes = asyncio.Queue()

        async def on_progress(progress, total, message):
            notes.put_nowait({"progress": progress, "total": total, "message": message})

        call = self.client.call_tool(name, arguments, progress_callback=on_progress)
        task = asyncio.create_task(call)
        first = await notes.get()
        task.cancel()
        await asyncio.wait([task])
        return first

    async def changed(self):
        if self.stateless:
            async with self.client.listen(tools_list_changed=True) as subscription:
                say(value="listening")
                await anext(subscription)
        else:
            self.notified.clear()
            say(value="listening")
            await self.notified.wait()
        return await self.list()

    async def faults(self):
        return self.seen_faults


async def main():
    actions = Actions(*sys.argv[1:])
    async with actions.client:
        while line := await asyncio.to_thread(sys.stdin.readline):
            params = json.loads(line)
            try:
                say(value=await getattr(actions, params.pop("action"))(**params))
            except Exception as error:
                say(error=repr(error), code=getattr(error, "code", None))


asyncio.run(main())
