-- Ids are unique only within one `guid`, since readers join the tables of several databases.

CREATE VIEW code_objects AS
SELECT o.id, o.guid, o.nid, o.pid, a.absolute_index AS agent_abs_index, o.uri, o.load_base,
    o.load_size, o.load_delta, o.storage_type AS storage_type_str,
    json_extract(o.extdata, '$.size') AS code_object_size,
    json_extract(o.extdata, '$.storage_type') AS storage_type,
    json_extract(o.extdata, '$.memory_base') AS memory_base,
    json_extract(o.extdata, '$.memory_size') AS memory_size
FROM rocpd_info_code_object o
JOIN rocpd_info_agent a ON (a.id, a.guid) = (o.agent_id, o.guid);

CREATE VIEW kernel_symbols AS
SELECT id, guid, nid, pid, code_object_id, kernel_name, display_name, kernel_object,
    kernarg_segment_size, kernarg_segment_alignment, group_segment_size, private_segment_size,
    sgpr_count, arch_vgpr_count, accum_vgpr_count,
    json_extract(extdata, '$.size') AS kernel_symbol_size, id AS kernel_id,
    json_extract(extdata, '$.kernel_code_entry_byte_offset') AS kernel_code_entry_byte_offset,
    json_extract(extdata, '$.formatted_kernel_name') AS formatted_kernel_name,
    json_extract(extdata, '$.demangled_kernel_name') AS demangled_kernel_name,
    json_extract(extdata, '$.truncated_kernel_name') AS truncated_kernel_name,
    json_extract(extdata, '$.kernel_address.handle') AS kernel_address
FROM rocpd_info_kernel_symbol;

CREATE VIEW processes AS
SELECT p.nid, n.machine_id, n.system_name, n.hostname, n.release AS system_release,
    n.version AS system_version, p.guid, p.ppid, p.pid, p.init, p.start, p.end, p.fini, p.command
FROM rocpd_info_process p
JOIN rocpd_info_node n ON (n.id, n.guid) = (p.nid, p.guid);

CREATE VIEW threads AS
SELECT p.nid, p.machine_id, p.system_name, p.hostname, p.system_release, p.system_version, p.guid,
    p.ppid, p.pid, t.tid, t.start, t.end, t.name
FROM rocpd_info_thread t
JOIN processes p ON (p.pid, p.guid) = (t.pid, t.guid);

CREATE VIEW regions AS
SELECT r.id, r.guid, c.string AS category, s.string AS name, r.nid, r.pid, r.tid, r.start, r.end,
    r.end - r.start AS duration, r.event_id, e.stack_id, e.parent_stack_id,
    e.correlation_id AS corr_id, e.extdata, e.call_stack, e.line_info
FROM rocpd_region r
JOIN rocpd_event e ON (e.id, e.guid) = (r.event_id, r.guid)
JOIN rocpd_string c ON (c.id, c.guid) = (e.category_id, r.guid)
JOIN rocpd_string s ON (s.id, s.guid) = (r.name_id, r.guid);

CREATE VIEW region_args AS
SELECT r.id, r.guid, r.nid, r.pid, a.type, a.name, a.value
FROM rocpd_region r
JOIN rocpd_arg a USING (event_id, guid);

CREATE VIEW samples AS
SELECT m.id, m.guid, c.string AS category, s.string AS name, t.nid, t.pid, t.tid, m.timestamp,
    m.event_id, e.stack_id, e.parent_stack_id, e.correlation_id AS corr_id, e.extdata,
    e.call_stack, e.line_info
FROM rocpd_sample m
JOIN rocpd_track t ON (t.id, t.guid) = (m.track_id, m.guid)
JOIN rocpd_event e ON (e.id, e.guid) = (m.event_id, m.guid)
JOIN rocpd_string c ON (c.id, c.guid) = (e.category_id, m.guid)
JOIN rocpd_string s ON (s.id, s.guid) = (t.name_id, m.guid);

CREATE VIEW sample_regions AS
SELECT id, guid, category, name, nid, pid, tid, timestamp AS start, timestamp AS "END",
    0 AS duration, event_id, stack_id, parent_stack_id, corr_id, extdata, call_stack, line_info
FROM samples;

CREATE VIEW regions_and_samples AS
SELECT * FROM regions UNION ALL SELECT * FROM sample_regions;

CREATE VIEW kernels AS
SELECT k.id, k.guid, k.tid, c.string AS category, r.string AS region, s.display_name AS name,
    k.nid, k.pid, a.absolute_index AS agent_abs_index, a.logical_index AS agent_log_index,
    a.type_index AS agent_type_index, a.type AS agent_type, s.code_object_id, k.kernel_id,
    k.dispatch_id, k.stream_id, k.queue_id, q.name AS queue, t.name AS stream, k.start, k.end,
    k.end - k.start AS duration, k.grid_size_x AS grid_x, k.grid_size_y AS grid_y,
    k.grid_size_z AS grid_z, k.workgroup_size_x AS workgroup_x, k.workgroup_size_y AS workgroup_y,
    k.workgroup_size_z AS workgroup_z, k.group_segment_size AS lds_size,
    k.private_segment_size AS scratch_size, s.arch_vgpr_count AS vgpr_count, s.accum_vgpr_count,
    s.sgpr_count, s.group_segment_size AS static_lds_size,
    s.private_segment_size AS static_scratch_size, e.stack_id, e.parent_stack_id,
    e.correlation_id AS corr_id
FROM rocpd_kernel_dispatch k
JOIN rocpd_event e ON (e.id, e.guid) = (k.event_id, k.guid)
JOIN rocpd_string c ON (c.id, c.guid) = (e.category_id, k.guid)
JOIN rocpd_string r ON (r.id, r.guid) = (k.region_name_id, k.guid)
JOIN rocpd_info_kernel_symbol s ON (s.id, s.guid) = (k.kernel_id, k.guid)
JOIN rocpd_info_agent a ON (a.id, a.guid) = (k.agent_id, k.guid)
LEFT JOIN rocpd_info_queue q ON (q.id, q.guid) = (k.queue_id, k.guid)
LEFT JOIN rocpd_info_stream t ON (t.id, t.guid) = (k.stream_id, k.guid);

CREATE VIEW pmc_info AS
SELECT c.id, c.guid, c.nid, c.pid, a.absolute_index AS agent_abs_index, c.is_constant,
    c.is_derived, c.name, c.description, c.block, c.expression
FROM rocpd_info_pmc c
JOIN rocpd_info_agent a ON (a.id, a.guid) = (c.agent_id, c.guid);

-- A trace holds the sum of a counter's instances, so a dispatch has one row for each counter.
CREATE VIEW counters_collection AS
SELECT v.id, v.guid, k.dispatch_id, k.kernel_id, v.event_id, e.correlation_id, e.stack_id,
    e.parent_stack_id, k.pid, k.tid, k.agent_id, a.absolute_index AS agent_abs_index,
    a.logical_index AS agent_log_index, a.type_index AS agent_type_index, a.type AS agent_type,
    k.queue_id, k.grid_size_x, k.grid_size_y, k.grid_size_z,
    k.grid_size_x * k.grid_size_y * k.grid_size_z AS grid_size, s.display_name AS kernel_name,
    r.string AS kernel_region, k.workgroup_size_x, k.workgroup_size_y, k.workgroup_size_z,
    k.workgroup_size_x * k.workgroup_size_y * k.workgroup_size_z AS workgroup_size,
    k.group_segment_size AS lds_block_size, k.private_segment_size AS scratch_size,
    s.arch_vgpr_count AS vgpr_count, s.accum_vgpr_count, s.sgpr_count, p.name AS counter_name,
    p.symbol AS counter_symbol, p.component, p.description, p.block, p.expression, p.value_type,
    v.pmc_id AS counter_id, v.value, k.start, k.end, p.is_constant, p.is_derived,
    k.end - k.start AS duration, c.string AS category, k.nid, e.extdata, s.code_object_id
FROM rocpd_pmc_event v
JOIN rocpd_kernel_dispatch k USING (event_id, guid)
JOIN rocpd_info_pmc p ON (p.id, p.guid) = (v.pmc_id, v.guid)
JOIN rocpd_event e ON (e.id, e.guid) = (v.event_id, v.guid)
JOIN rocpd_string c ON (c.id, c.guid) = (e.category_id, v.guid)
JOIN rocpd_string r ON (r.id, r.guid) = (k.region_name_id, v.guid)
JOIN rocpd_info_kernel_symbol s ON (s.id, s.guid) = (k.kernel_id, v.guid)
JOIN rocpd_info_agent a ON (a.id, a.guid) = (k.agent_id, v.guid);

CREATE VIEW pmc_events AS
SELECT id, guid, counter_id AS pmc_id, event_id, category, kernel_name AS name, nid, pid,
    dispatch_id, start, "end", duration, counter_name, value AS counter_value
FROM counters_collection;

CREATE VIEW events_args AS
SELECT a.event_id, c.string AS category, e.stack_id, e.parent_stack_id, e.correlation_id,
    a.position AS arg_position, a.type AS arg_type, a.name AS arg_name, a.value AS arg_value,
    e.call_stack, e.line_info, a.extdata
FROM rocpd_arg a
JOIN rocpd_event e ON (e.id, e.guid) = (a.event_id, a.guid)
JOIN rocpd_string c ON (c.id, c.guid) = (e.category_id, a.guid);

CREATE VIEW stream_args AS
SELECT a.id AS argument_id, a.event_id, a.position AS arg_position, a.type AS arg_type,
    a.value AS arg_value, t.id AS stream_id, t.nid, t.pid, t.name AS stream_name, t.extdata
FROM rocpd_arg a
JOIN rocpd_info_stream t ON (t.id, t.guid) = (json_extract(a.extdata, '$.stream_id'), a.guid)
WHERE a.name = 'stream';

CREATE VIEW memory_copies AS
SELECT m.id, m.guid, c.string AS category, m.nid, m.pid, m.tid, m.start, m.end,
    m.end - m.start AS duration, s.string AS name, r.string AS region_name, m.stream_id,
    m.queue_id, t.name AS stream_name, q.name AS queue_name, m.size, d.name AS dst_device,
    d.absolute_index AS dst_agent_abs_index, d.logical_index AS dst_agent_log_index,
    d.type_index AS dst_agent_type_index, d.type AS dst_agent_type, m.dst_address,
    o.name AS src_device, o.absolute_index AS src_agent_abs_index,
    o.logical_index AS src_agent_log_index, o.type_index AS src_agent_type_index,
    o.type AS src_agent_type, m.src_address, e.stack_id, e.parent_stack_id,
    e.correlation_id AS corr_id
FROM rocpd_memory_copy m
JOIN rocpd_event e ON (e.id, e.guid) = (m.event_id, m.guid)
JOIN rocpd_string c ON (c.id, c.guid) = (e.category_id, m.guid)
JOIN rocpd_string s ON (s.id, s.guid) = (m.name_id, m.guid)
JOIN rocpd_info_agent d ON (d.id, d.guid) = (m.dst_agent_id, m.guid)
JOIN rocpd_info_agent o ON (o.id, o.guid) = (m.src_agent_id, m.guid)
LEFT JOIN rocpd_string r ON (r.id, r.guid) = (m.region_name_id, m.guid)
LEFT JOIN rocpd_info_queue q ON (q.id, q.guid) = (m.queue_id, m.guid)
LEFT JOIN rocpd_info_stream t ON (t.id, t.guid) = (m.stream_id, m.guid);

CREATE VIEW memory_allocations AS
SELECT m.id, m.guid, c.string AS category, m.nid, m.pid, m.tid, m.start, m.end,
    m.end - m.start AS duration, m.type, m.level, a.name AS agent_name,
    a.absolute_index AS agent_abs_index, a.logical_index AS agent_log_index,
    a.type_index AS agent_type_index, a.type AS agent_type, m.address, m.size, m.queue_id,
    q.name AS queue_name, m.stream_id, t.name AS stream_name, e.stack_id, e.parent_stack_id,
    e.correlation_id AS corr_id
FROM rocpd_memory_allocate m
JOIN rocpd_event e ON (e.id, e.guid) = (m.event_id, m.guid)
JOIN rocpd_string c ON (c.id, c.guid) = (e.category_id, m.guid)
LEFT JOIN rocpd_info_agent a ON (a.id, a.guid) = (m.agent_id, m.guid)
LEFT JOIN rocpd_info_queue q ON (q.id, q.guid) = (m.queue_id, m.guid)
LEFT JOIN rocpd_info_stream t ON (t.id, t.guid) = (m.stream_id, m.guid);

CREATE VIEW scratch_memory AS
SELECT id, guid, nid, pid, type AS operation, agent_name, agent_abs_index, agent_log_index,
    agent_type_index, agent_type, queue_id, tid, NULL AS alloc_flags, start, "end", duration, size,
    address, corr_id AS correlation_id, stack_id, parent_stack_id, corr_id, category,
    '{}' AS event_extdata
FROM memory_allocations
WHERE level = 'SCRATCH';

-- Times here and in `top` are microseconds.
CREATE VIEW top_kernels AS
SELECT name, count(*) AS total_calls, sum(duration) / 1e3 AS total_duration,
    sum(duration) / count(*) / 1e3 AS average,
    100.0 * sum(duration) / sum(sum(duration)) OVER () AS percentage
FROM kernels
GROUP BY name
ORDER BY 3 DESC;

CREATE VIEW top AS
SELECT name, count(*) AS total_calls, sum(duration) / 1e3 AS total_duration,
    sum(duration) / count(*) / 1e3 AS average,
    100.0 * sum(duration) / sum(sum(duration)) OVER () AS percentage
FROM (SELECT name, duration FROM kernels
    UNION ALL SELECT name, duration FROM memory_copies
    UNION ALL SELECT name, duration FROM regions)
GROUP BY name
ORDER BY 3 DESC;

CREATE VIEW busy AS
SELECT w.agent_id, a.type, sum(w.end - w.start) AS GpuTime,
    max(max(w.end)) OVER () - min(min(w.start)) OVER () AS WallTime,
    total(w.end - w.start) / (max(max(w.end)) OVER () - min(min(w.start)) OVER ()) AS Busy
FROM (SELECT guid, agent_id, start, "end" FROM rocpd_kernel_dispatch
    UNION ALL SELECT guid, dst_agent_id, start, "end" FROM rocpd_memory_copy) w
JOIN rocpd_info_agent a ON (a.id, a.guid) = (w.agent_id, w.guid)
GROUP BY w.agent_id, w.guid;
