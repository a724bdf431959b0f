// Does what an MCP host does with its configuration, read as JSON from standard input: starts or
// reaches the server named there, loads the capture and prints the name of its hottest zone.
// usage: node mcp_host.cjs CAPTURE
const { readFileSync } = require('node:fs');
const { Client, StreamableHTTPClientTransport } = require('@modelcontextprotocol/client');
const { StdioClientTransport } = require('@modelcontextprotocol/client/stdio');

async function main() {
  const configuration = JSON.parse(readFileSync(0, 'utf8'));
  const { url, command, args } =
    (configuration.mcpServers ?? configuration.servers ?? configuration.mcp_servers).tracyd;
  const client = new Client({ name: 'host', version: '1' });
  await client.connect(url
    ? new StreamableHTTPClientTransport(new URL(url))
    : new StdioClientTransport({ command, args }));
  const call = async (name, given) => (await client.callTool({ name, arguments: given })).structuredContent;
  try {
    const { instance_id } = await call('load_capture', { path: process.argv[2] });
    console.log((await call('zone_stats', { instance_id })).rows[0][0]);
  } finally {
    await client.close();
  }
}

main();
