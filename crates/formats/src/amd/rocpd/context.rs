//! The tables that say what exists: the process, its agents, threads, queues and kernels.

use std::collections::BTreeSet;

use rusqlite::{Connection, Result};
use wavescope_trace::Subject;

use super::Tables;
use super::batch::Cell;
use super::batch::Cell::{Null, Number, Text, Word};
use crate::amd::json::objects;
use crate::amd::run::Scope;

/// The ids that rows referred to.
#[derive(Default)]
pub struct Used {
    pub threads: BTreeSet<u32>,
    pub queues: BTreeSet<u32>,
    pub streams: BTreeSet<u32>,
}

pub fn write(database: &Connection, tables: &Tables, scope: &Scope, mut used: Used) -> Result<()> {
    let insert = |table: &str, columns: &str, rows: &mut dyn Iterator<Item = Vec<Cell>>| {
        let mut batch = tables.batch(table, columns);
        for row in rows {
            batch.add(database, row)?;
        }
        batch.finish(database)
    };
    let text = |text: &dyn ToString| Text(text.to_string());
    let (process, [start, end]) = (scope.process(), scope.span());
    let parent = process
        .record
        .as_ref()
        .map_or(0, |record| record.parent)
        .into();

    let tags = [
        ("schema_version", "3"),
        ("uuid", &tables.suffix),
        ("guid", &tables.guid),
    ];
    insert(
        "metadata",
        "tag value",
        &mut tags.iter().map(|(tag, value)| vec![Word(tag), text(value)]),
    )?;

    let node = vec![
        Number(scope.node_id().into()),
        Number(scope.node_id().into()),
        text(&scope.file().host()),
    ];
    let columns = "id hash hostname machine_id='' system_name='Linux' release='' version='' hardware_name='' domain_name=''";
    insert("info_node", columns, &mut [node].into_iter())?;

    let mut row: Vec<_> = [scope.pid.into(), parent, start, end, start, end]
        .map(Number)
        .into();
    row.extend([
        Text(scope.command().join(" ")),
        text(&objects::config(scope)),
    ]);
    insert(
        "info_process",
        "@ id ppid init fini start end command extdata",
        &mut [row].into_iter(),
    )?;

    used.threads.insert(scope.pid);
    let mut threads = used.threads.iter().map(|&id| {
        let name = process
            .label(Subject::Thread, id)
            .map_or(Null, |name| text(name));
        vec![Number(id.into()), Number(id.into()), Number(parent), name]
    });
    insert("info_thread", "@ id tid ppid name", &mut threads)?;

    for (table, noun, mut ids) in [
        ("info_queue", "Queue", used.queues),
        ("info_stream", "Stream", used.streams),
    ] {
        ids.insert(0);
        let name = |id: u32| {
            id.checked_sub(1)
                .map_or(format!("Default {noun}"), |id| format!("{noun} {id}"))
        };
        insert(
            table,
            "@ id name",
            &mut ids
                .iter()
                .map(|&id| vec![Number(id.into()), Text(name(id))]),
        )?;
    }

    let mut agents = scope.agents.0.iter().map(|agent| {
        let indices = [
            agent.node as usize,
            agent.node as usize,
            agent.index,
            agent.type_index,
        ];
        let mut row: Vec<_> = indices.map(|index| Number(index as u64)).into();
        row.extend([
            Word(agent.kind()),
            Number(agent.properties.get("device_id")),
        ]);
        let names = [
            &agent.name,
            &agent.model,
            &agent.vendor,
            &agent.product,
            &agent.product,
        ];
        row.extend(names.map(|name| text(name)));
        row.push(text(&objects::agent(agent)));
        row
    });
    let columns = "@ id absolute_index logical_index type_index type uuid name model_name \
        vendor_name product_name user_name extdata";
    insert("info_agent", columns, &mut agents)?;

    let mut counters = scope.agents.in_use().flat_map(|agent| {
        process.counters.values().map(move |counter| {
            let ids = [agent.counter_handle(counter.id), agent.node.into()].map(Number);
            ids.into_iter()
                .chain([&counter.name, &counter.name, &counter.unit].map(|name| text(name)))
                .collect()
        })
    });
    let columns = "@ id agent_id name symbol units target_arch='GPU' description='' component='rocm' \
        value_type='ABS' block='' expression='' is_constant=0 is_derived=0";
    insert("info_pmc", columns, &mut counters)?;

    let mut code_objects = process
        .code_objects
        .values()
        .zip(1..)
        .map(|((object, _), id)| {
            let (agent, base) = (
                scope.agents.gpu(object.device).node.into(),
                object.address.0,
            );
            let mut row: Vec<_> = [id as u64, agent, base, object.bytes, base]
                .map(Number)
                .into();
            row.extend([
                text(&object.uri),
                text(&objects::code_object(id, object, scope)),
            ]);
            row
        });
    let columns = "@ id agent_id load_base load_size load_delta uri extdata";
    insert("info_code_object", columns, &mut code_objects)?;

    let numbers = "code_object_id kernel_object kernarg_segment_size kernarg_segment_alignment \
        group_segment_size private_segment_size sgpr_count arch_vgpr_count accum_vgpr_count";
    let mut kernels = scope.kernels.iter().map(|kernel| {
        let object = objects::kernel_symbol(kernel, scope);
        let names = [
            Text(kernel.descriptor_name()),
            text(&scope.names.get(kernel.name)),
        ];
        let mut row = vec![Number(kernel.id.into()), text(&object)];
        row.extend(names);
        row.extend(
            numbers
                .split(' ')
                .map(|name| object[name].as_u64().map_or(Null, Number)),
        );
        row
    });
    let columns = format!("@ id extdata kernel_name display_name {numbers}");
    insert("info_kernel_symbol", &columns, &mut kernels)
}
