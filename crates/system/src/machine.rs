//! The lists that Linux keeps of a machine.

/// The names of the abstract sockets in `/proc/net/unix`.
pub fn abstract_sockets(list: &str) -> impl Iterator<Item = &str> {
    (list.lines()).filter_map(|line| Some(line.split_once(" @")?.1))
}

/// A piece of System V shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    /// What `shmat` takes.
    pub id: i32,
    /// Its size.
    pub bytes: usize,
    /// The process that made it.
    pub creator: u32,
}

/// Those in `/proc/sysvipc/shm`.
pub fn segments(list: &str) -> impl Iterator<Item = Segment> {
    list.lines().filter_map(|line| {
        let field = |place| line.split_whitespace().nth(place);
        Some(Segment {
            id: field(1)?.parse().ok()?,
            bytes: field(3)?.parse().ok()?,
            creator: field(4)?.parse().ok()?,
        })
    })
}

/// The directory of each library that `ldconfig -p` lists.
pub fn library_directories(list: &str) -> impl Iterator<Item = &str> {
    (list.lines()).filter_map(|line| Some(line.split_once(" => ")?.1.rsplit_once('/')?.0))
}

/// The major and the minor version in a name such as `libz.so.1.2.13`.
pub fn library_version(file_name: &str) -> Option<[u32; 2]> {
    let mut numbers = file_name.split_once(".so.")?.1.split('.');
    Some([numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?])
}

/// A group's name in `/etc/group`.
pub fn group_name(list: &str, id: u32) -> Option<&str> {
    list.lines().find_map(|line| {
        let mut fields = line.split(':');
        let name = fields.next()?;
        (fields.nth(1)?.parse() == Ok(id)).then_some(name)
    })
}

/// What `/proc/cpuinfo` says of the first processor under a name. Empty if nothing.
pub fn processor_fact<'a>(list: &'a str, name: &str) -> &'a str {
    let mut pairs = list.lines().filter_map(|line| line.split_once(':'));
    let found = pairs.find(|(key, _)| key.trim() == name);
    found.map_or("", |(_, value)| value.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_list_is_read_past_its_heading() {
        let sockets = "Num RefCount Path\n00: 02 /run/a\n00: 02 @one two\n";
        assert_eq!(Vec::from_iter(abstract_sockets(sockets)), ["one two"]);

        let segment = Segment {
            id: 5,
            bytes: 1021,
            creator: 77,
        };
        let list = "  key shmid perms size cpid lpid\n    0     5  1600 1021   77   78\n";
        assert_eq!(Vec::from_iter(segments(list)), [segment]);

        let cache = "2 libs found\n\tlibz.so.1 (libc6,x86-64) => /opt/my libs/libz.so.1\n";
        assert_eq!(Vec::from_iter(library_directories(cache)), ["/opt/my libs"]);

        let groups = "video:x:44:a,b\nrender:x:104:\n";
        let names = [104, 4].map(|id| group_name(groups, id));
        assert_eq!(names, [Some("render"), None]);

        let processors = "model\t\t: 1\nmodel name\t: A: B\n\nmodel name\t: C\n";
        assert_eq!(processor_fact(processors, "model name"), "A: B");

        let versions = ["libz.so.1.2.13", "libz.so.1"].map(library_version);
        assert_eq!(versions, [Some([1, 2]), None]);
    }
}
