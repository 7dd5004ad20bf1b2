//! A stored record holds a digest of the markers as its release read them, which a changed profile could unsettle.

use serde_json::json;

use crate::{files, object::names, policy::crd, testing::*};

#[test]
fn the_agents_create_gets_the_entry_that_version_1_stored() {
    let documents = files::parse("fixture", include_str!("../../../tests/fixtures/v1/profiles.yaml")).unwrap();
    let (policies, objects): (Vec<_>, Vec<_>) =
        documents.iter().map(files::Document::value).partition(|object| object["kind"] == crd::KIND);
    let copies = Vec::from_iter(objects.iter().filter(|object| ours(object, names::RECORD).is_some()));
    assert_eq!(copies.len(), 14);
    for copy in copies {
        let policy = policies.iter().find(|policy| policy["metadata"]["name"] == copy["metadata"]["name"]).unwrap();
        let world = world_with(std::slice::from_ref(policy), &objects);
        let agent = &world.policies[0].identities.users[0];
        let created = admit(&world, agent, &annotated(copy, json!({names::RECORD: null})), None);
        assert_eq!(entries_of(&world, copy).len(), 1, "{policy}");
        assert_eq!(entries_of(&world, &created), entries_of(&world, copy), "{policy}");
    }
}
