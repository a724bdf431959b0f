/* Every command, in the order of --help. COMMAND(name) stands for a Command called name_command. */

/* The server */
COMMAND(serve)
COMMAND(status)
COMMAND(mcp)

/* Calls and one-shot work */
COMMAND(call)
COMMAND(report)
COMMAND(query)
COMMAND(compare)
COMMAND(export)

/* History */
COMMAND(archive)
COMMAND(history)
COMMAND(copy_history)

/* Many processes */
COMMAND(record)
COMMAND(collect)

/* Reference */
COMMAND(tools)
COMMAND(help)
