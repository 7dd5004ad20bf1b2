//! What the watches have brought. A change marks the objects whose plan may rest on it, and no others.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};

use smol_str::SmolStr;

use super::{
    feed::{Feed, FeedId, Outage, Role, Site},
    row::{Copy, Item, Key, Row, Use},
};
use crate::{cluster::WatchEvent, object::Address, syncagent::Tag};

/// Most sets have one value, and a set makes room for eleven. Hence the box.
struct Lookup<K, V>(BTreeMap<K, BTreeSet<Box<V>>>);

impl<K, V> Default for Lookup<K, V> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

#[derive(Clone, Copy)]
enum Filing {
    Add,
    Remove,
}

impl<K: Ord + Clone, V: Ord + Clone> Lookup<K, V> {
    fn file(&mut self, filing: Filing, key: &K, value: &V) {
        let values = self.0.entry(key.clone()).or_default();
        match filing {
            Filing::Add => values.insert(Box::new(value.clone())),
            Filing::Remove => values.remove(value),
        };
        if values.is_empty() {
            self.0.remove(key);
        }
    }

    fn get<'a>(&'a self, key: &K) -> impl DoubleEndedIterator<Item = &'a V> + use<'a, K, V> {
        self.0.get(key).into_iter().flatten().map(Box::as_ref)
    }
}

#[derive(Default)]
pub struct Memory {
    feeds: BTreeMap<FeedId, Feed>,
    last_feed: FeedId,
    items: BTreeMap<Key, (FeedId, Item)>,
    copies: BTreeMap<Address, Copy>,
    related_copies: BTreeSet<Address>,
    /// The bound objects that name each claimed one.
    users: Lookup<Key, Key>,
    items_by_tag: Lookup<Tag, Key>,
    copies_by_tag: Lookup<Tag, Address>,
    /// The copies that expect a related copy at each address.
    expecting: Lookup<Address, Address>,
    /// These two are by workspace.
    held_bound: Lookup<SmolStr, Key>,
    marked_claimed: Lookup<SmolStr, Key>,
    /// Kept only for a leader.
    changed: Option<BTreeSet<Key>>,
}

impl Memory {
    pub fn feeds(&self) -> impl Iterator<Item = (FeedId, &Feed)> {
        self.feeds.iter().map(|(id, feed)| (*id, feed))
    }

    pub fn feed(&self, id: FeedId) -> Option<&Feed> {
        self.feeds.get(&id)
    }

    pub fn item(&self, key: &Key) -> Option<&Item> {
        self.items.get(key).map(|(_, item)| item)
    }

    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.items.values().map(|(_, item)| item)
    }

    pub fn feed_of(&self, key: &Key) -> Option<(FeedId, &Feed)> {
        let (id, _) = self.items.get(key)?;
        Some((*id, self.feed(*id)?))
    }

    /// The bound objects that name this claimed one.
    pub fn users_of<'a>(&'a self, key: &'a Key) -> impl Iterator<Item = &'a Item> {
        self.users.get(key).filter_map(|user| self.item(user))
    }

    pub fn copy_of(&self, item: &Item) -> Option<&Copy> {
        let bound = item.bound.as_ref()?;
        let address = self.copies_by_tag.get(&bound.tag).find(|it| Some(&it.resource) == bound.local.as_ref())?;
        self.copies.get(address)
    }

    /// Where the agent puts its copy of what `user` names. `None` if we cannot tell.
    pub fn place_of_related_copy(&self, user: &Item, used: &Use) -> Option<&Address> {
        let (related, position) = used.slot?;
        self.copy_of(user)?.related.get(related)?.as_ref().ok()?.get(position)?.as_ref()
    }

    pub fn has_related_copy(&self, address: &Address) -> bool {
        self.related_copies.contains(address)
    }

    /// Another bound object that we hold in the same workspace. Writes go in order, so the last one stays longest.
    pub fn other_held(&self, key: &Key) -> Option<&Key> {
        self.held_bound.get(&key.workspace).rfind(|other| *other != key)
    }

    pub fn has_marked_claimed(&self, workspace: &SmolStr) -> bool {
        self.marked_claimed.get(workspace).next().is_some()
    }

    pub fn keep_changes(&mut self) {
        self.changed = Some(self.items.keys().cloned().collect());
    }

    pub fn drop_changes(&mut self) {
        self.changed = None;
    }

    pub fn take_changes(&mut self) -> BTreeSet<Key> {
        self.changed.as_mut().map(std::mem::take).unwrap_or_default()
    }

    pub fn open(&mut self, feed: Feed) -> FeedId {
        self.last_feed.0 += 1;
        self.feeds.insert(self.last_feed, feed);
        self.last_feed
    }

    /// Returns the objects that it had brought.
    pub fn close(&mut self, site: &Site) -> Vec<Item> {
        let mut items = Vec::new();
        for id in Vec::from_iter(self.feeds().filter(|(_, feed)| feed.site == *site).map(|(id, _)| id)) {
            let members = self.feeds.get(&id).map(|feed| feed.members.clone()).unwrap_or_default();
            items.extend(members.iter().filter_map(|key| self.remove(id, key)));
            self.feeds.remove(&id);
        }
        items
    }

    /// Returns the objects that have left a workspace's watch.
    pub fn apply(&mut self, id: FeedId, event: WatchEvent<Row>, now: Instant) -> Vec<Item> {
        let Some(feed) = self.feeds.get_mut(&id) else { return Vec::new() };
        let was_in_sync = feed.is_in_sync();
        if let Some(version) = event.version() {
            feed.version = version.parse().unwrap_or(feed.version);
        }
        let mut gone = BTreeSet::new();
        match event {
            WatchEvent::Listing => {
                feed.outage.get_or_insert(Outage::beginning(now));
                feed.unconfirmed = feed.members.clone();
            }
            WatchEvent::Page(rows) => rows.into_iter().for_each(|row| self.insert(id, row)),
            WatchEvent::Listed { .. } => {
                feed.outage = None;
                gone = std::mem::take(&mut feed.unconfirmed);
            }
            WatchEvent::Connected => feed.outage = None,
            WatchEvent::Applied { item, .. } => self.insert(id, item),
            WatchEvent::Deleted { item, .. } => gone = [item.key()].into(),
            WatchEvent::Failed(error) => {
                feed.outage.get_or_insert(Outage::beginning(now)).cause = Some(error.to_string())
            }
            WatchEvent::Bookmark { .. } => {}
        }
        let gone = gone.iter().filter_map(|key| self.remove(id, key)).collect();
        if self.feed(id).is_some_and(|feed| feed.is_in_sync() != was_in_sync) {
            self.changed.iter_mut().for_each(|changed| changed.extend(self.items.keys().cloned()));
        }
        gone
    }

    fn insert(&mut self, id: FeedId, row: Row) {
        let key = row.key();
        if let Some(feed) = self.feeds.get_mut(&id) {
            feed.unconfirmed.remove(&key);
            feed.members.insert(key.clone());
        }
        match row {
            Row::Item(item) => {
                let earlier = self.items.remove(&key).map(|(_, it)| Item { version: item.version.clone(), ..it });
                // Most events are a new status or new data, which is nothing to any other object.
                if earlier.as_ref() != Some(&item) {
                    earlier.inspect(|earlier| self.file_item(Filing::Remove, earlier));
                    self.file_item(Filing::Add, &item);
                }
                self.changed.iter_mut().for_each(|changed| _ = changed.insert(key.clone()));
                self.items.insert(key, (id, item));
            }
            Row::Copy(copy) => {
                let earlier = self.copies.remove(&copy.address);
                if earlier.as_ref() != Some(&copy) {
                    earlier.inspect(|earlier| self.file_copy(Filing::Remove, earlier));
                    self.file_copy(Filing::Add, &copy);
                }
                self.copies.insert(key.address, copy);
            }
            Row::RelatedCopy(address) if self.related_copies.insert(address.clone()) => self.touch_expecting(&address),
            Row::RelatedCopy(_) => {}
        }
    }

    fn remove(&mut self, id: FeedId, key: &Key) -> Option<Item> {
        let feed = self.feeds.get_mut(&id)?;
        feed.members.remove(key);
        match feed.role {
            // A workspace may have moved to another shard.
            Role::Bound | Role::Claimed if self.items.get(key)?.0 == id => {
                return self.items.remove(key).map(|(_, item)| item).inspect(|it| self.file_item(Filing::Remove, it));
            }
            Role::Copies => drop(self.copies.remove(&key.address).inspect(|it| self.file_copy(Filing::Remove, it))),
            Role::RelatedCopies if self.related_copies.remove(&key.address) => self.touch_expecting(&key.address),
            Role::Bound | Role::Claimed | Role::RelatedCopies => {}
        }
        None
    }

    fn file_item(&mut self, filing: Filing, item: &Item) {
        let key = &item.key;
        match &item.bound {
            Some(bound) => {
                self.items_by_tag.file(filing, &bound.tag, key);
                bound.uses.iter().for_each(|it| self.users.file(filing, &key.beside(&it.address), key));
                if item.is_held {
                    self.held_bound.file(filing, &key.workspace, key);
                }
            }
            None if item.is_marked() => self.marked_claimed.file(filing, &key.workspace, key),
            None => {}
        }
        let Some(changed) = &mut self.changed else { return };
        changed.extend(with_what_it_names(item));
        changed.extend(self.users.get(key).cloned());
        // The last one to be held waits for all claimed objects of its workspace. With two, one just was that.
        changed.extend(self.held_bound.get(&key.workspace).take(2).cloned());
    }

    fn file_copy(&mut self, filing: Filing, copy: &Copy) {
        self.copies_by_tag.file(filing, &copy.tag, &copy.address);
        copy.related_addresses().for_each(|address| self.expecting.file(filing, address, &copy.address));
        self.touch_source(&copy.tag);
    }

    fn touch_expecting(&mut self, address: &Address) {
        let copies = self.expecting.get(address).filter_map(|copy| self.copies.get(copy));
        Vec::from_iter(copies.map(|copy| copy.tag.clone())).iter().for_each(|tag| self.touch_source(tag));
    }

    fn touch_source(&mut self, tag: &Tag) {
        let sources = self.items_by_tag.get(tag).filter_map(|key| self.items.get(key));
        if let Some(changed) = &mut self.changed {
            changed.extend(sources.flat_map(|(_, item)| with_what_it_names(item)));
        }
    }
}

fn with_what_it_names(item: &Item) -> impl Iterator<Item = Key> {
    item.uses().iter().map(|it| item.key.beside(&it.address)).chain([item.key.clone()])
}
