/* Every tool, in the order that clients see. TOOL(name) stands for a Tool called name_tool. */

/* Instances */

/* Zones */
TOOL(zone_stats)

/* Frames, memory, locks and the rest */

/* SQL */

/* Saving and exporting */

/* Many processes */

/* The server */
