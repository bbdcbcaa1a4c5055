import { openStore } from '../../files/open-store.js';
import { type Stored, storedRecords } from '../../operations/quarantine/objects.js';
import { Quarantine } from '../../pipeline/quarantine.js';
import { LOCAL, type Locations } from './locations.js';

export function openHeld({ quarantine = LOCAL.quarantine, failures }: Locations): AsyncIterable<Stored> {
  return storedRecords(new Quarantine(openStore(quarantine)), failures ? openStore(failures) : undefined);
}
