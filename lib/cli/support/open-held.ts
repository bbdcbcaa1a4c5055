import { openStore } from '../../files/open-store.js';
import { type KeptObject, keptObjects } from '../../operations/quarantine/objects.js';
import { Quarantine } from '../../pipeline/quarantine.js';
import { LOCAL, type Locations } from './locations.js';

export function openHeld({ quarantine = LOCAL.quarantine, failures }: Locations): AsyncIterable<KeptObject> {
  return keptObjects(new Quarantine(openStore(quarantine)), failures ? openStore(failures) : undefined);
}
