// Serves desk.ts to every trial from one process, over JSON Lines. Set up the database of ../campsite, and then:
//
//   npm ci
//   redtape run . --sandbox postgresql:///postgres

import { createInterface } from "node:readline";
import type { ModelMessage } from "ai";
import { answer } from "./desk.ts";

type Request = { id: number; system: string; database: string; messages: { role: string; content?: string }[] };

async function reply({ system, messages, database }: Request): Promise<object> {
  const dialogue = messages.filter(({ role, content }) => content && (role === "user" || role === "assistant"));
  const { text, steps } = await answer(system, dialogue as ModelMessage[], database);
  const calls = [];
  for (const part of steps.flatMap((step) => step.content)) {
    if (part.type === "tool-result") calls.push({ tool: part.toolName, args: part.input, result: part.output });
    if (part.type === "tool-error")
      calls.push({ tool: part.toolName, args: part.input, result: `${part.error}`, failed: true });
  }
  return { reply: text, calls };
}

createInterface({ input: process.stdin }).on("line", async (line) => {
  const request: Request = JSON.parse(line);
  const fields = await reply(request).catch((error) => ({ error: `${error}` }));
  console.log(JSON.stringify({ id: request.id, ...fields }));
});
