/* Every tool, in the order that clients see. TOOL(name) stands for a Tool called name_tool. */

/* Instances */
TOOL(load_capture)
TOOL(live_connect)
TOOL(start_capture)
TOOL(stop_capture)
TOOL(list_instances)
TOOL(list_captures)
TOOL(unload_capture)
TOOL(delete_capture)

/* Zones */
TOOL(zone_stats)
TOOL(find_zones)
TOOL(zone_detail)
TOOL(call_tree)
TOOL(hot_lines)
TOOL(timeline)
TOOL(compare)
TOOL(compare_processes)

/* Frames, memory, locks and the rest */
TOOL(overview)
TOOL(frame_stats)
TOOL(explain_frame)
TOOL(memory_report)
TOOL(wait_report)
TOOL(critical_path)
TOOL(lock_report)
TOOL(gpu_report)
TOOL(messages)
TOOL(plots)

/* SQL */
TOOL(query)
TOOL(schema)

/* Saving and exporting */
TOOL(save_trace)
TOOL(export)

/* History */
TOOL(archive)
TOOL(history)

/* Many processes */
TOOL(discover_instances)
TOOL(collect)
TOOL(group)
TOOL(list_members)
TOOL(relay)

/* The server */
TOOL(task)
TOOL(shutdown_server)
