"""Calls every tool through the official MCP client, with and without the initialize handshake."""

import asyncio
import json
import os

import jsonschema
from mcp import Client, StdioServerParameters


async def exercise(mode):
    server = StdioServerParameters(command="git", args=["internos", "mcp"], env=dict(os.environ))
    async with Client(server, mode=mode) as client:
        schemas = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
        called = set()

        async def call(tool, **arguments):
            jsonschema.validate(arguments, schemas[tool], jsonschema.Draft202012Validator)
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result
            called.add(tool)
            return result.content[0].text

        made = json.loads(await call("worktree", action="create", name=mode, workstream="auth"))
        await call("status", cwd=made["path"], phase=mode)
        await call("checkpoint", cwd=made["path"], message="tried it")
        assert f"Phase: {mode}" in await call("recall", cwd=made["path"])
        assert "TASK-" in await call("task", action="add", title="Try it")
        assert "lease_id" in await call("claim", action="claim", keys=["README.md"])
        assert json.loads(await call("thread", action="new", slug=mode))["created"]
        me = json.loads(await call("mail", action="register"))["name"]
        await call("mail", action="send", to=me, body="héllo")
        inboxes = await asyncio.gather(*(call("mail", action="inbox") for _ in range(4)))
        assert [mail["body"] for inbox in inboxes for mail in json.loads(inbox)["messages"]] == ["héllo"]
        assert (await client.call_tool("task", {"action": "done"})).is_error
        assert called == set(schemas)
        print(mode, client.protocol_version)


for mode in ["legacy", "auto"]:
    asyncio.run(exercise(mode))
