import { z } from 'zod';
import { isRecord, own, toData } from '../../core/data.ts';
import { KeelsonError, messageOf } from '../../core/errors.ts';
import { checkOptions } from '../../core/options.ts';
import type { JsonSchema } from '../../core/schema.ts';
import { node, refuseStrayKey } from '../model/decode.ts';
import { badOption, countOption } from '../options.ts';
import { withPlainRoot } from './plain-root.ts';
import { readSetting, type Setting } from './setting.ts';
import { MAX_RESULT, type Tool, type ToolContext } from './tool.ts';

type Cancellable = { readonly signal: AbortSignal; readonly timeout?: number };

/** The client would end a request after a minute. The step's `timeout` and the time budget end it instead. */
const until = (signal: AbortSignal): Cancellable => ({ signal, timeout: 2 ** 31 - 1 });

/** What is used of the official `Client`. It is spelled out so that these types need no optional package. */
export type McpClient = {
  listTools(
    params: undefined,
    options: Cancellable,
  ): Promise<{
    readonly tools: readonly {
      readonly name: string;
      readonly description?: string;
      readonly inputSchema: object;
    }[];
  }>;
  callTool(
    params: { name: string; arguments: Record<string, unknown> },
    options: Cancellable,
  ): Promise<McpResult>;
};

type McpResult = {
  readonly content?: readonly { readonly type: string; readonly text?: string; readonly resource?: object }[];
  readonly structuredContent?: unknown;
  readonly isError?: boolean;
};

/** A program that speaks MCP on its standard input and output, or a Streamable HTTP address. */
export type McpServer =
  | {
      readonly command: string;
      readonly args?: string[];
      readonly env?: Record<string, string>;
      readonly cwd?: string;
    }
  | { readonly url: string; readonly headers?: Record<string, string> };

export type McpToolsOptions<Name extends string, StepInput> = {
  /** The server's tools that the agent gets, and what each does. What the server says of itself is not trusted. */
  readonly allow: Readonly<Record<Name, 'read' | 'write'>>;
  /** A longer result, in characters, becomes an error that asks for less. Default 50,000. */
  readonly maxResult?: number;
} & (
  | {
      /** A connected client, which stays yours to close. */
      readonly client: Setting<McpClient, StepInput>;
      readonly server?: undefined;
    }
  | {
      /** Connected to for each use, and closed after it. */
      readonly server: Setting<McpServer, StepInput>;
      readonly client?: undefined;
    }
);

// The server checks the arguments against its own schema, and its complaint goes back to the model.
const Arguments = z.record(z.string(), z.unknown());

/**
 * Tools of an MCP server, each allowed by name. The server is first asked about them when an agent begins.
 *
 * @example
 * ```ts
 * import { mcpTools } from 'keelson';
 *
 * const tools = mcpTools({
 *   server: { command: 'node', args: ['wiki-server.js'] },
 *   allow: { search_pages: 'read', read_page: 'read' },
 * });
 * ```
 */
export function mcpTools<Name extends string, StepInput = unknown>(
  options: McpToolsOptions<Name, StepInput>,
): Readonly<Record<NoInfer<Name>, Tool<typeof Arguments, string, NoInfer<StepInput>>>> {
  checkOptions('mcpTools()', options, { allow: true, client: true, server: true, maxResult: true });
  const allowed = isRecord(options.allow) ? Object.entries(options.allow) : [];
  if (allowed.length === 0 || !allowed.every(([, access]) => access === 'read' || access === 'write')) {
    throw badOption(
      'mcpTools',
      "allow must name each tool and what it does, such as { search: 'read', save: 'write' }.",
    );
  }
  if (!options.client === !options.server) throw badOption('mcpTools', 'give either client or server.');
  const maxResult = countOption('mcpTools', 'maxResult', options.maxResult ?? MAX_RESULT, 1);

  async function using<Value>(
    ctx: ToolContext<StepInput>,
    use: (client: McpClient) => Promise<Value>,
  ): Promise<Value> {
    if (options.client) return use(await readSetting(options.client, ctx));
    const client = await connect(await readSetting(options.server, ctx), ctx.signal);
    return use(client).finally(() => client.close());
  }

  // An agent describes all its tools with one context, so they share one listing.
  const listings = new WeakMap<object, ReturnType<McpClient['listTools']>>();

  const make = (name: string, access: 'read' | 'write'): Tool<typeof Arguments, string, StepInput> => ({
    access,
    input: Arguments,
    max: Infinity,
    maxResult,
    decode: withoutStrayKey,
    async describe(ctx) {
      const listing =
        listings.get(ctx) ?? using(ctx, (client) => client.listTools(undefined, { signal: ctx.signal }));
      listings.set(ctx, listing);
      const { tools } = await listing;
      const found = tools.find((each) => each.name === name);
      const schema = toData(found?.inputSchema, `The schema of "${name}"`);
      if (isRecord(schema)) return withPlainRoot({ description: found?.description || name, schema });
      throw badOption(
        'mcpTools',
        `the server has no tool "${name}". It has: ${tools.map((each) => each.name).join(', ') || 'none'}.`,
      );
    },
    async run(args: Record<string, unknown>, ctx) {
      const result = await using(ctx, (client) =>
        client.callTool({ name, arguments: args }, until(ctx.signal)),
      );
      if (result.isError) throw new Error(textOf(result));
      return textOf(result);
    },
  });
  const tools = allowed.map(([name, access]) => [name, make(name, access === 'write' ? 'write' : 'read')]);
  return Object.fromEntries(tools);
}

/** A server may ignore an unknown key as Zod does, and so run without an argument that was only misplaced. */
function withoutStrayKey(args: unknown, shown: JsonSchema = {}): unknown {
  const fields = Object.keys(node(shown.properties));
  const isOpen = Boolean(shown.additionalProperties || shown.patternProperties);
  if (isRecord(args) && !isOpen && fields.some((field) => (own(args, field) ?? null) === null))
    refuseStrayKey(args, fields);
  return args;
}

function textOf({ content = [], structuredContent }: McpResult): string {
  const texts = content.map((block) => {
    if (block.type === 'resource_link') return JSON.stringify(block);
    const text = block.resource && 'text' in block.resource ? block.resource.text : block.text;
    return typeof text === 'string' ? text : `[${block.type} content is not shown]`;
  });
  // Servers should repeat it as text, but some give only a summary there.
  const json = JSON.stringify(structuredContent);
  const squeezed = (text: string): string => text.replace(/\s+/g, '');
  if (json && !texts.some((text) => squeezed(text) === squeezed(json))) texts.push(json);
  return texts.join('\n');
}

async function loadClient(): Promise<{
  mcp: typeof import('@modelcontextprotocol/client');
  stdio: typeof import('@modelcontextprotocol/client/stdio');
}> {
  // Bundlers take an import for optional only if it is awaited directly inside a `try`.
  try {
    const mcp = await import('@modelcontextprotocol/client');
    return { mcp, stdio: await import('@modelcontextprotocol/client/stdio') };
  } catch (cause) {
    throw new KeelsonError(
      'missing_dependency',
      'mcpTools({ server }) needs the MCP client. Run: npm install @modelcontextprotocol/client',
      { cause },
    );
  }
}

async function connect(
  server: McpServer,
  signal: AbortSignal,
): Promise<McpClient & { close(): Promise<void> }> {
  const { mcp, stdio } = await loadClient();
  const client = new mcp.Client({ name: 'keelson', version: '1' }, { versionNegotiation: { mode: 'auto' } });
  try {
    const transport =
      'url' in server
        ? new mcp.StreamableHTTPClientTransport(new URL(server.url), {
            requestInit: { headers: server.headers },
          })
        : new stdio.StdioClientTransport(server);
    await client.connect(transport, { signal });
    return client;
  } catch (cause) {
    await client.close();
    throw new Error(`The MCP server could not be reached: ${messageOf(cause)}`, { cause });
  }
}
