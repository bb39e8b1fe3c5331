//! Version 3 of rocpd's schema. Each table's name ends in the database's id, so that several can
//! be attached at once, and a view with the plain name lies over it.

/// Each table, with the columns that follow `id` and `guid`. `!` stands for `NOT NULL`, `{}` for a
/// JSON object, and a column without a type is an `INTEGER`.
const TABLES: [(&str, &str); 19] = [
    ("string", "string TEXT!"),
    (
        "info_node",
        "hash BIGINT!, machine_id TEXT!, system_name TEXT, hostname TEXT, release TEXT, version TEXT, \
        hardware_name TEXT, domain_name TEXT",
    ),
    (
        "info_process",
        "nid!, ppid, pid!, init BIGINT, fini BIGINT, start BIGINT, end BIGINT, command TEXT, \
        environment {}!, extdata {}!",
    ),
    (
        "info_thread",
        "nid!, ppid, pid!, tid!, name TEXT, start BIGINT, end BIGINT, extdata {}!",
    ),
    (
        "info_agent",
        "nid!, pid!, type TEXT, absolute_index, logical_index, type_index, uuid, name TEXT, \
        model_name TEXT, vendor_name TEXT, product_name TEXT, user_name TEXT, extdata {}!",
    ),
    ("info_queue", "nid!, pid!, name TEXT, extdata {}!"),
    ("info_stream", "nid!, pid!, name TEXT, extdata {}!"),
    (
        "info_pmc",
        "nid!, pid!, agent_id, target_arch TEXT, event_code INT, instance_id, name TEXT!, \
        symbol TEXT!, description TEXT, long_description TEXT DEFAULT '', component TEXT, \
        units TEXT DEFAULT '', value_type TEXT, block TEXT, expression TEXT, is_constant, is_derived, \
        extdata {}!",
    ),
    (
        "info_code_object",
        "nid!, pid!, agent_id, uri TEXT, load_base BIGINT, load_size BIGINT, load_delta BIGINT, \
        storage_type TEXT, extdata {}!",
    ),
    (
        "info_kernel_symbol",
        "nid!, pid!, code_object_id!, kernel_name TEXT, display_name TEXT, kernel_object, \
        kernarg_segment_size, kernarg_segment_alignment, group_segment_size, private_segment_size, \
        sgpr_count, arch_vgpr_count, accum_vgpr_count, extdata {}!",
    ),
    ("track", "nid!, pid, tid, name_id, extdata {}!"),
    (
        "event",
        "category_id, stack_id, parent_stack_id, correlation_id, call_stack {}!, line_info {}!, extdata {}!",
    ),
    (
        "arg",
        "event_id!, position!, type TEXT!, name TEXT!, value TEXT, extdata {}!",
    ),
    (
        "pmc_event",
        "event_id, pmc_id!, value REAL DEFAULT 0.0, extdata {}",
    ),
    (
        "region",
        "nid!, pid!, tid!, start BIGINT!, end BIGINT!, name_id!, event_id, extdata {}!",
    ),
    (
        "sample",
        "track_id!, timestamp BIGINT!, event_id, extdata {}!",
    ),
    (
        "kernel_dispatch",
        "nid!, pid!, tid, agent_id!, kernel_id!, dispatch_id!, queue_id!, stream_id!, \
        start BIGINT!, end BIGINT!, private_segment_size, group_segment_size, workgroup_size_x!, \
        workgroup_size_y!, workgroup_size_z!, grid_size_x!, grid_size_y!, grid_size_z!, \
        region_name_id, event_id, extdata {}!",
    ),
    (
        "memory_copy",
        "nid!, pid!, tid, start BIGINT!, end BIGINT!, name_id!, dst_agent_id, dst_address, \
        src_agent_id, src_address, size!, queue_id, stream_id, region_name_id, event_id, extdata {}!",
    ),
    (
        "memory_allocate",
        "nid!, pid!, tid, agent_id, type TEXT, level TEXT, start BIGINT!, end BIGINT!, address, \
        size!, queue_id, stream_id, event_id, extdata {}!",
    ),
];

/// The views of statistics: name, the view that it sums up, and what it groups by.
const SUMMARIES: [[&str; 3]; 4] = [
    ["kernel_summary", "kernels", "name"],
    ["kernel_summary_region", "kernels", "region"],
    ["memory_copy_summary", "memory_copies", "name"],
    [
        "memory_allocation_summary",
        "memory_allocations",
        "'MEMORY_ALLOCATION_' || type",
    ],
];

/// What the names of a database's tables end in.
pub fn suffix(guid: &str) -> String {
    format!("_{}", guid.replace('-', "_"))
}

pub fn create(guid: &str) -> String {
    let (suffix, id) = (suffix(guid), "id INTEGER NOT NULL PRIMARY KEY");
    let mut sql = String::new();
    let mut add = |name: &str, id: &str, columns: String| {
        sql += &format!(
            "CREATE TABLE rocpd_{name}{suffix} ({id}, {columns});\n\
             CREATE VIEW rocpd_{name} AS SELECT * FROM rocpd_{name}{suffix};\n"
        );
    };
    // This gives the database its `sqlite_sequence`. On the other tables it would only cost time.
    add(
        "metadata",
        &format!("{id} AUTOINCREMENT"),
        "tag TEXT NOT NULL, value TEXT NOT NULL".into(),
    );
    for (name, columns) in TABLES {
        let columns: Vec<_> = columns.split(", ").map(column).collect();
        add(
            name,
            id,
            format!(
                "guid TEXT NOT NULL DEFAULT '{guid}', {}",
                columns.join(", ")
            ),
        );
    }
    sql += include_str!("views.sql");
    for [name, view, key] in SUMMARIES {
        sql += &format!(
            r#"CREATE VIEW {name} AS
SELECT name, count(*) AS calls, sum(duration) AS "DURATION (nsec)",
    total(1.0 * duration * duration) AS "SQR (nsec)", mean AS "AVERAGE (nsec)",
    100.0 * sum(duration) / whole AS "PERCENT (INC)", min(duration) AS "MIN (nsec)",
    max(duration) AS "MAX (nsec)", total(square) / (count(*) - 1) AS VARIANCE,
    sqrt(total(square) / (count(*) - 1)) AS STD_DEV
FROM (SELECT *, (duration - mean) * (duration - mean) AS square
    FROM (SELECT {key} AS name, duration, avg(duration) OVER (PARTITION BY {key}) AS mean,
        sum(duration) OVER () AS whole FROM {view}))
GROUP BY name;
"#
        );
    }
    sql
}

fn column(short: &str) -> String {
    let (short, constraint) = short
        .strip_suffix('!')
        .map_or((short, ""), |short| (short, " NOT NULL"));
    let (name, sort) = short.split_once(' ').unwrap_or((short, "INTEGER"));
    let sort = if sort == "{}" {
        "JSONB DEFAULT '{}'"
    } else {
        sort
    };
    format!("\"{name}\" {sort}{constraint}")
}
