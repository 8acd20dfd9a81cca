"""Creates a cluster, rolls it to another version, and prints its reports.

    pip install 'nats-py[nkeys]'
    eval "$(baton env)"
    python3 create-and-roll.py CLUSTER FROM_VERSION TO_VERSION
"""

import asyncio
import json
import os
import ssl
import sys
import uuid

import nats

# A call is answered when its work is done, and a host may first have to fetch Kubernetes.
PATIENCE_SECONDS = 3600


class BatonError(Exception):
    pass


async def connect():
    """Logs in with the variables that `baton env` prints."""
    env = os.environ.get
    return await nats.connect(
        os.environ["NATS_URL"].split(","),
        user=env("NATS_USER"),
        password=env("NATS_PASSWORD"),
        nkeys_seed=env("NATS_NKEY"),
        tls=ssl.create_default_context(cafile=env("NATS_CA")) if env("NATS_CA") else None,
        inbox_prefix=env("NATS_INBOX_PREFIX", "_INBOX"),
    )


async def call(nc, verb, cluster, **fields):
    reply = await nc.request(f"baton.api.{verb}.{cluster}", json.dumps(fields).encode(), timeout=PATIENCE_SECONDS)
    answer = json.loads(reply.data)
    if answer["status"] != "done":
        raise BatonError("{code}: {message}".format(**answer["failure"]))
    return answer["output"]


async def roll(js, cluster, version):
    """Asks for a roll, and returns its report. The report is stored, so it cannot be missed."""
    request = {"id": uuid.uuid4().hex, "kind": "cluster", "version": version, "requestedBy": "create-and-roll.py"}
    await js.publish(f"baton.rolls.request.{cluster}", json.dumps(request).encode())
    subject = f"baton.rolls.report.{cluster}.{request['id']}"
    reports = await js.subscribe(subject, stream="BATON_REPORTS", ordered_consumer=True)
    report = await reports.next_msg(timeout=PATIENCE_SECONDS)
    await reports.unsubscribe()
    return json.loads(report.data)


async def history(js, cluster):
    """Yields a cluster's reports, oldest first. The cluster must have at least one."""
    reports = await js.subscribe(f"baton.rolls.report.{cluster}.*", stream="BATON_REPORTS", ordered_consumer=True)
    async for message in reports.messages:
        yield json.loads(message.data)
        if message.metadata.num_pending == 0:
            break
    await reports.unsubscribe()


async def main(cluster, from_version, to_version):
    nc = await connect()
    js = nc.jetstream()
    try:
        spec = {
            "name": cluster,
            "distribution": "kubernetes",
            "version": from_version,
            "store": {"kind": "etcd"},
            "bindAddress": "127.0.0.1",
        }
        applied = await call(nc, "apply", cluster, spec=spec)
        print(f"apply: {applied['action']}")

        outcome = (await roll(js, cluster, to_version))["outcome"]
        status = await call(nc, "status", cluster)
        print(f"roll: {outcome}, and {cluster} serves {status['version']}")

        async for report in history(js, cluster):
            what = report.get("action", "roll")
            print(f"{what} by {report.get('login', 'unknown')}: {report['outcome']} {report.get('error', '')}".strip())
        return 0 if outcome == "succeeded" else 1
    finally:
        await nc.close()


if __name__ == "__main__":
    if len(sys.argv) != 4 or "NATS_URL" not in os.environ:
        sys.exit(__doc__)
    try:
        sys.exit(asyncio.run(main(*sys.argv[1:])))
    except BatonError as error:
        sys.exit(str(error))
