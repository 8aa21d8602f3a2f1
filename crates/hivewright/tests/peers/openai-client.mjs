// OpenAI's Node client against the gateway: plain, streamed and with tools.
import assert from "node:assert/strict";
import OpenAI from "openai";

const client = new OpenAI();
const request = { model: "skill/colour", messages: [{ role: "user", content: "lime" }] };
const tools = [{ type: "function", function: { name: "look", parameters: { type: "object" } } }];

assert((await client.models.list()).data.some((model) => model.id === request.model));

const plain = await client.chat.completions.create({ ...request, user: "ana" });
assert.match(plain.id, /^task_/);
assert.equal(plain.choices[0].message.content, "a bright green");

let streamed = "";
for await (const chunk of await client.chat.completions.create({ ...request, stream: true })) {
  streamed += chunk.choices[0].delta.content ?? "";
}
assert.equal(streamed, "a bright green");

const asked = await client.chat.completions.create({ ...request, tools });
const assembled = await client.chat.completions.stream({ ...request, tools }).finalChatCompletion();
for (const completion of [asked, assembled]) {
  const { name, arguments: given } = completion.choices[0].message.tool_calls[0].function;
  assert.deepEqual([name, given], ["look", '{"at":"lime"}']);
}

const result = { role: "tool", tool_call_id: "1", content: "green" };
const messages = [...request.messages, asked.choices[0].message, result];
const answer = await client.chat.completions.create({ ...request, messages, tools });
assert.equal(answer.choices[0].message.content, "It is green.");

await assert.rejects(client.chat.completions.create({ ...request, model: "skill/none" }), OpenAI.NotFoundError);
