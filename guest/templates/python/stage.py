from jev import Conversation, Manifest, Proposal

MANIFEST = Manifest("hello", "0.1.0")


def advance(conversation: Conversation, proposal: Proposal) -> None:
    for output in conversation.arrivals():
        for start, line in output.lines():
            if len(line) > conversation.settings.get("limit", 2000):
                proposal.splice(output, start, start + len(line), "[a very long line was left out]")
