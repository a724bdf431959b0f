// One session of an official MCP client with the server at $URL, which has "game" loaded.
// usage: node mcp_client.cjs sdk|PROTOCOL_VERSION http|stdio
const assert = require('node:assert/strict');
const { setTimeout: sleep } = require('node:timers/promises');

const [version, transportName] = process.argv.slice(2);
const { URL: url, STATE: state, TRACYD: tracyd, DATA: data, ENDLESS_QUERY: endless } = process.env;
const info = { name: 'test', version: '1' };

// The two generations of the client differ in their modules and in callTool's parameters.
function olderClient() {
  const from = (name) => require(`@modelcontextprotocol/sdk/client/${name}.js`);
  const client = new (from('index').Client)(info);
  const call = (params, options) => client.callTool(params, undefined, options);
  return { ...from('streamableHttp'), ...from('stdio'), client, call };
}

function newerClient() {
  const library = require('@modelcontextprotocol/client');
  const client = new library.Client(info, version >= '2026'
    ? { versionNegotiation: { mode: { pin: version } } }
    : { supportedProtocolVersions: [version] });
  const call = (params, options) => client.callTool(params, options);
  return { ...library, ...require('@modelcontextprotocol/client/stdio'), client, call };
}

async function untilCallsRunning(count) {
  for (let tries = 0; tries < 3000; tries++) {
    const metrics = await (await fetch(`${url}/metrics`)).text();
    if (metrics.includes(`\ntracyd_running_calls ${count}\n`)) return;
    await sleep(20);
  }
  assert.fail(`never ${count} running calls`);
}

async function checkTools(client, call) {
  const plain = await (await fetch(`${url}/tools`)).json();
  const { tools } = await client.listTools();
  assert.ok(JSON.stringify(tools).length < 32000);
  assert.deepEqual(
    tools.map(({ name, description }) => [name, description]),
    plain.tools
      .filter(({ name }) => name !== 'timeline')
      .map(({ name, description }) => [name, description]),
  );

  const loaded = await call({ name: 'load_capture', arguments: { path: `${data}/deep.tracy` } });
  assert.equal(loaded.structuredContent.state, 'loaded');
  const stats = await call({ name: 'zone_stats', arguments: { instance_id: 'game' } }, { onprogress() {} });
  assert.deepEqual(JSON.parse(stats.content[0].text), stats.structuredContent);
  const { columns, rows } = stats.structuredContent;
  const collide = rows.find((row) => row[columns.indexOf('name')] === 'collide');
  assert.equal(collide[columns.indexOf('count')], 480);

  const refused = await call({ name: 'zone_stats', arguments: { instance_id: 'game', limit: 'many' } });
  assert.equal(refused.isError, true);
  assert.match(refused.content[0].text, /limit/);
  await assert.rejects(call({ name: 'zoné_stats' }), /zone_stats/);
}

async function checkTexts(client) {
  assert.match(client.getInstructions(), /load_capture/);
  const [{ uri }] = (await client.listResources()).resources;
  assert.match((await client.readResource({ uri })).contents[0].text, /TRACY_MCP_MAX_INSTANCES/);
  assert.deepEqual((await client.listResourceTemplates()).resourceTemplates, []);
  const { prompts } = await client.listPrompts();
  assert.ok(prompts.length >= 3);
  for (const { name, arguments: wanted } of prompts) {
    const given = Object.fromEntries(wanted.map((argument) => [argument.name, 'my-capture']));
    const { messages } = await client.getPrompt({ name, arguments: given });
    assert.match(messages[0].content.text, /my-capture/);
  }
}

async function checkProgressAndCancel(call) {
  const controller = new AbortController();
  let onprogress;
  const progress = new Promise((resolve) => { onprogress = resolve; });
  const result = call({ name: 'query', arguments: JSON.parse(endless) }, { signal: controller.signal, onprogress });
  assert.equal((await Promise.race([progress, result])).total, 100);
  await untilCallsRunning(1);
  controller.abort();
  await assert.rejects(result);
  await untilCallsRunning(0);
}

async function main() {
  const { client, call, StreamableHTTPClientTransport, StdioClientTransport } =
    version === 'sdk' ? olderClient() : newerClient();
  await client.connect(transportName === 'http'
    ? new StreamableHTTPClientTransport(new URL(`${url}/mcp`))
    : new StdioClientTransport({ command: tracyd, args: ['mcp', '--state-dir', state] }));
  try {
    if (version !== 'sdk') assert.equal(client.getNegotiatedProtocolVersion(), version);
    await checkTools(client, call);
    await checkTexts(client);
    await checkProgressAndCancel(call);
  } finally {
    await client.close();
  }
}

main();
