// An agent in a few lines, on the official SDKs: `node sdk_agent.mjs SDK_FOLDER API MODEL PROMPT`.
// The base URLs come from the environment. Every other request is streamed.

import { createRequire } from "node:module";

const [folder, api, model, prompt] = process.argv.slice(2);
const require = createRequire(`${folder}/`);
const tools = ["Read", "Bash", "jev_recall"];
const schema = { type: "object", properties: {} };
const lines = (count, line) => Array.from({ length: count }, (_, at) => line(at)).join("\n");
let step = 0;

const word = (number) => String(number).replace(/\d/g, (digit) => "abcdefghij"[digit]);

/** A file in which one line changes at a time, or output that is new each time. */
function run(name, { command }) {
  if (name === "Read") return lines(80, (at) => `${at + 1}\tshelf_${at} = count("größe", ${at === step ? -1 : at})`);
  return command === "ls" ? "inventory.py" : lines(120, (at) => `round ${word(step)} of part ${word(at)} went by quietly`);
}

const history = [{ role: "user", content: prompt }];
let previous;

/** Each makes one request, adds the reply and its results to the history, and returns any prose. */
const apis = {
  async messages(client, streams) {
    const request = {
      model,
      max_tokens: 2000,
      system: "Keep the shelves in order.",
      cache_control: { type: "ephemeral" },
      tools: tools.map((name) => ({ name, input_schema: schema })),
      messages: history,
    };
    const { content } = await (streams ? client.messages.stream(request).finalMessage() : client.messages.create(request));
    const calls = content.filter((block) => block.type === "tool_use");
    const results = calls.map(({ id, name, input }) => ({ type: "tool_result", tool_use_id: id, content: run(name, input) }));
    history.push({ role: "assistant", content }, { role: "user", content: results });
    return content.at(-1).text;
  },

  async chat({ chat: { completions } }, streams) {
    const definitions = tools.map((name) => ({ type: "function", function: { name, parameters: schema } }));
    const request = { model, tools: definitions, messages: history };
    const { choices } = await (streams ? completions.stream(request).finalChatCompletion() : completions.create(request));
    const [{ message }] = choices;
    history.push(message);
    for (const { id, function: call } of message.tool_calls ?? []) {
      history.push({ role: "tool", tool_call_id: id, content: run(call.name, JSON.parse(call.arguments)) });
    }
    return message.content;
  },

  async responses({ responses }, streams, store = false) {
    const definitions = tools.map((name) => ({ type: "function", name, parameters: schema }));
    const request = { model, store, tools: definitions, input: history, previous_response_id: previous };
    const { id, output } = await (streams ? responses.stream(request).finalResponse() : responses.create(request));
    if (store) [previous, history.length] = [id, 0];
    else history.push(...output);
    for (const { call_id, name, arguments: given } of output.filter((item) => item.type === "function_call")) {
      history.push({ type: "function_call_output", call_id, output: run(name, JSON.parse(given)) });
    }
    return output.at(-1).content?.[0].text;
  },

  stored: (client, streams) => apis.responses(client, streams, true),
};

const { default: Client } = require(api === "messages" ? "@anthropic-ai/sdk" : "openai");
const client = new Client({ apiKey: "unused", maxRetries: 0 });
let prose;
while (!prose) prose = await apis[api](client, step++ % 2 === 1);
console.log(prose);
