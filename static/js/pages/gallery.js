// The gallery's page.
import { installBox } from "../gallery/box.js";
import { installBulk } from "../gallery/bulk.js";
import { installHistogram, installSavedViews } from "../gallery/filters.js";
import { installNews } from "../gallery/news.js";
import { installPictures } from "../gallery/pictures.js";
import { installReel } from "../gallery/reel.js";
import { installReplay } from "../gallery/replay.js";
import { installCommands } from "../lib/commands.js";
import { installMenus } from "../lib/menus.js";

installMenus();
installBox();
installHistogram();
installNews();
installPictures();
installBulk();
installReel();
installReplay();
installSavedViews();
installCommands({ filter: () => document.getElementById("where").focus() });
