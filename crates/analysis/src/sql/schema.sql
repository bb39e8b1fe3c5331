-- The tables of `wavescope sql`; docs/reports.md describes them. Names that begin with `_` are not
-- for users. Their views look up what is long (kernel names) or known only at the end (devices),
-- by subqueries rather than joins, so that a query pays only for the columns that it uses.

CREATE TABLE _kernels (
    process INTEGER, pid INTEGER, tid INTEGER, correlation INTEGER, queued_ns INTEGER,
    start_ns INTEGER, end_ns INTEGER, timing TEXT, device INTEGER, stream INTEGER, queue INTEGER,
    graph INTEGER, replay INTEGER, node INTEGER,
    symbol INTEGER, blocks_x INTEGER, blocks_y INTEGER, blocks_z INTEGER, threads_x INTEGER,
    threads_y INTEGER, threads_z INTEGER, shared_bytes INTEGER, scratch_bytes INTEGER,
    cooperative INTEGER, registers INTEGER, internal INTEGER, accumulation_registers INTEGER,
    scalar_registers INTEGER, wave_size INTEGER, code_object INTEGER, key INTEGER
);

CREATE INDEX _counted ON _kernels (process, key) WHERE key IS NOT NULL;

CREATE VIEW kernels AS SELECT
    k.rowid AS id,
    (SELECT name FROM symbols WHERE (process, id) = (k.process, k.symbol)) AS name,
    (SELECT mangled FROM symbols WHERE (process, id) = (k.process, k.symbol)) AS mangled,
    start_ns, end_ns, pid, tid,
    (SELECT device FROM _devices WHERE (process, id) = (k.process, k.device)) AS device,
    stream, correlation, blocks_x, blocks_y, blocks_z, threads_x, threads_y, threads_z,
    shared_bytes, scratch_bytes, registers, internal,
    (SELECT short_name FROM symbols WHERE (process, id) = (k.process, k.symbol)) AS short_name,
    queued_ns,
    (SELECT gpu FROM _devices WHERE (process, id) = (k.process, k.device)) AS gpu,
    queue, graph, replay, node, cooperative, timing, accumulation_registers, scalar_registers,
    wave_size, code_object, symbol, process
FROM _kernels k;

CREATE TABLE calls (
    name TEXT, domain TEXT, start_ns INTEGER, end_ns INTEGER, pid INTEGER, tid INTEGER,
    correlation INTEGER, status INTEGER, role TEXT, process INTEGER
);

CREATE TABLE _transfers (
    process INTEGER, pid INTEGER, tid INTEGER, correlation INTEGER, queued_ns INTEGER,
    start_ns INTEGER, end_ns INTEGER, timing TEXT, device INTEGER, stream INTEGER, queue INTEGER,
    graph INTEGER, replay INTEGER, node INTEGER,
    is_fill INTEGER, direction TEXT, bytes INTEGER,
    source_space TEXT, source_device INTEGER, source_address INTEGER,
    destination_space TEXT, destination_device INTEGER, destination_address INTEGER
);

CREATE VIEW _transfers_by_index AS SELECT
    direction, bytes, start_ns, end_ns, pid, tid,
    (SELECT device FROM _devices WHERE (process, id) = (t.process, t.device)) AS device,
    stream, correlation, queued_ns,
    (SELECT gpu FROM _devices WHERE (process, id) = (t.process, t.device)) AS gpu,
    graph, replay, node, timing, source_space,
    (SELECT device FROM _devices WHERE (process, id) = (t.process, t.source_device))
        AS source_device,
    source_address, destination_space,
    (SELECT device FROM _devices WHERE (process, id) = (t.process, t.destination_device))
        AS destination_device,
    destination_address, queue, process, is_fill
FROM _transfers t;

CREATE VIEW copies AS SELECT
    direction, bytes, start_ns, end_ns, pid, tid, device, stream, correlation, queued_ns, gpu,
    graph, replay, node, timing, source_space, source_device, source_address, destination_space,
    destination_device, destination_address, queue, process
FROM _transfers_by_index WHERE NOT is_fill;

CREATE VIEW fills AS SELECT
    bytes, start_ns, end_ns, pid, tid, device, stream, correlation, queued_ns, gpu, graph, replay,
    node, timing, destination_space, destination_device, destination_address, queue, process
FROM _transfers_by_index WHERE is_fill;

CREATE TABLE ranges (
    name TEXT, start_ns INTEGER, end_ns INTEGER, pid INTEGER, tid INTEGER, depth INTEGER,
    domain TEXT, process INTEGER
);

CREATE TABLE marks (
    name TEXT, time_ns INTEGER, pid INTEGER, tid INTEGER, domain TEXT, process INTEGER
);

CREATE TABLE _memory (
    process INTEGER, pid INTEGER, tid INTEGER, correlation INTEGER, time_ns INTEGER,
    is_free INTEGER, space TEXT, device INTEGER, address INTEGER, bytes INTEGER, internal INTEGER
);

-- A free can be stored before its allocation, so the two are paired by time.
CREATE VIEW allocations AS SELECT
    pid, tid, correlation, address, bytes, space,
    (SELECT device FROM _devices WHERE (process, id) = (m.process, m.device)) AS device,
    internal, time_ns AS start_ns, freed_ns AS end_ns,
    (SELECT gpu FROM _devices WHERE (process, id) = (m.process, m.device)) AS gpu,
    process
FROM (
    SELECT *, lead(iif(is_free, time_ns, NULL)) OVER (
        PARTITION BY process, address, bytes, internal ORDER BY time_ns, rowid
    ) AS freed_ns
    FROM _memory
) m WHERE NOT is_free;

CREATE TABLE collectives (
    operation TEXT, element TEXT, count INTEGER, bytes INTEGER, reduction TEXT, peer INTEGER,
    communicator INTEGER, time_ns INTEGER, pid INTEGER, tid INTEGER, correlation INTEGER,
    process INTEGER
);

CREATE TABLE _readings (
    process INTEGER, pid INTEGER, name TEXT, unit TEXT, value REAL, device INTEGER, key INTEGER,
    start_ns INTEGER, end_ns INTEGER
);

CREATE VIEW counters AS SELECT
    name, value,
    (SELECT device FROM _devices WHERE (process, id) = (r.process, r.device)) AS device,
    (SELECT rowid FROM _kernels WHERE process = r.process AND key = r.key) AS kernel,
    coalesce(end_ns, (SELECT end_ns FROM _kernels WHERE process = r.process AND key = r.key))
        AS time_ns,
    unit,
    coalesce(start_ns, (SELECT start_ns FROM _kernels WHERE process = r.process AND key = r.key))
        AS start_ns,
    pid,
    (SELECT gpu FROM _devices WHERE (process, id) = (r.process, r.device)) AS gpu,
    process
FROM _readings r;

CREATE TABLE _sites (
    process INTEGER, id INTEGER, function TEXT, short_name TEXT, mangled TEXT, offset INTEGER,
    file TEXT, line INTEGER, code_object INTEGER,
    PRIMARY KEY (process, id)
);

CREATE TABLE _samples (
    process INTEGER, pid INTEGER, site INTEGER, device INTEGER, time_ns INTEGER, stall TEXT,
    count INTEGER
);

CREATE VIEW samples AS SELECT
    function, offset, file, line, stall, count, time_ns, pid,
    (SELECT device FROM _devices WHERE (process, id) = (s.process, s.device)) AS device,
    (SELECT gpu FROM _devices WHERE (process, id) = (s.process, s.device)) AS gpu,
    short_name, mangled, code_object, s.process
FROM _samples s LEFT JOIN _sites t ON (t.process, t.id) = (s.process, s.site);

CREATE TABLE _devices (
    pid INTEGER, device INTEGER, gpu TEXT, name TEXT, architecture TEXT, pci_address TEXT,
    uuid TEXT, virtual INTEGER, vendor TEXT, compute_units INTEGER, wave_size INTEGER,
    waves_per_unit INTEGER, clock_mhz INTEGER, memory_bytes INTEGER, label TEXT, host TEXT,
    process INTEGER, id INTEGER,
    PRIMARY KEY (process, id)
);

CREATE VIEW devices AS SELECT
    pid, device, gpu, name, architecture, pci_address, uuid, virtual, vendor, compute_units,
    wave_size, waves_per_unit, clock_mhz, memory_bytes, label, host, process
FROM _devices;

CREATE TABLE processes (
    pid INTEGER, parent INTEGER, command TEXT, ending TEXT, host TEXT, rank INTEGER, name TEXT,
    start_ns INTEGER, end_ns INTEGER, file TEXT, process INTEGER
);

CREATE TABLE threads (pid INTEGER, tid INTEGER, name TEXT, process INTEGER);

CREATE TABLE streams (pid INTEGER, stream INTEGER, name TEXT, handle INTEGER, process INTEGER);

CREATE TABLE code_objects (
    pid INTEGER, id INTEGER, device INTEGER, uri TEXT, address INTEGER, bytes INTEGER,
    loaded_ns INTEGER, unloaded_ns INTEGER, process INTEGER
);

CREATE TABLE symbols (
    pid INTEGER, id INTEGER, code_object INTEGER, name TEXT, mangled TEXT, address INTEGER,
    internal INTEGER, registers INTEGER, accumulation_registers INTEGER, scalar_registers INTEGER,
    wave_size INTEGER, argument_bytes INTEGER, shared_bytes INTEGER, scratch_bytes INTEGER,
    short_name TEXT, process INTEGER,
    PRIMARY KEY (process, id)
);

CREATE TABLE runtimes (pid INTEGER, name TEXT, path TEXT, way_in TEXT, process INTEGER);

CREATE TABLE notices (pid INTEGER, severity TEXT, topic TEXT, message TEXT, process INTEGER);

CREATE TABLE losses (pid INTEGER, cause TEXT, count INTEGER, process INTEGER);

CREATE TABLE files (
    file TEXT, host TEXT, rank INTEGER, command TEXT, start_ns INTEGER, end_ns INTEGER,
    status INTEGER, signal INTEGER, complete INTEGER, damaged_bytes INTEGER, traced TEXT,
    clock TEXT, wall_clock_ns INTEGER, producer TEXT
);
