// An agent on the Vercel AI SDK, with a tool of its own on the campsite's database. It knows nothing of redtape.

import { openai } from "@ai-sdk/openai";
import { generateText, type ModelMessage, stepCountIs, tool } from "ai";
import pg from "pg";
import { z } from "zod";

async function query(database: string, sql: string, values: unknown[]): Promise<object> {
  const client = new pg.Client(database);
  await client.connect();
  const { rows } = await client.query(sql, values).finally(() => client.end());
  if (rows.length === 0) throw new Error("no such booking");
  return rows[0];
}

export function answer(system: string, messages: ModelMessage[], database: string) {
  const tools = {
    get_firewood: tool({
      description: "Say how many bundles of firewood a booking has.",
      inputSchema: z.object({ reference: z.string() }),
      execute: ({ reference }) =>
        query(database, "SELECT firewood_bundles FROM bookings WHERE reference = $1", [reference]),
    }),
    add_firewood: tool({
      description: "Add bundles of firewood to a booking.",
      inputSchema: z.object({ reference: z.string(), bundles: z.int().positive() }),
      execute: ({ reference, bundles }) =>
        query(
          database,
          "UPDATE bookings SET firewood_bundles = firewood_bundles + $2 WHERE reference = $1 RETURNING firewood_bundles",
          [reference, bundles],
        ),
    }),
  };
  return generateText({ model: openai.chat("gpt-4.1-mini"), system, messages, tools, stopWhen: stepCountIs(10) });
}
